/* Splits text into lines of words, and numbers the distinct words. */
#include "native.h"

INLINE int is_blank(const uint8_t byte) {
    return (byte == ' ') | ((uint8_t)(byte - '\t') <= '\r' - '\t');
}

INLINE int ends_line(const uint8_t byte) {
    return (byte == '\n') | (byte == '\r');
}

void count_words(Words *words, const uint8_t *text, const int64_t length) {
    int64_t fields = 1, lines = 1;
    for (int64_t at = 1; at < length; at++) {
        fields += is_blank(text[at - 1]) & !is_blank(text[at]);
        lines += ends_line(text[at]) & !ends_line(text[at - 1]);
    }
    words->field_count = fields;
    words->line_count = lines;
}

/* The word is already in `spellings`, after the last distinct one. It stays there if it is new. */
INLINE int64_t number_of(Words *words, const int64_t length, const uint64_t hash) {
    int64_t *starts = words->starts;
    const uint8_t *word = words->spellings + starts[words->distinct];
    for (uint64_t slot = hash ^ hash >> 32;; slot++) {
        int64_t *known = words->slots + (slot & (words->slot_count - 1));
        if (!*known) {
            *known = ++words->distinct;
            starts[*known] = starts[*known - 1] + length;
            return *known - 1;
        }
        if (starts[*known] - starts[*known - 1] == length &&
            !memcmp(words->spellings + starts[*known - 1], word, length)) {
            return *known - 1;
        }
    }
}

/* Reads one word, and returns where it ends. */
INLINE int64_t read_word(Words *words, const uint8_t *text, int64_t at, const int64_t length) {
    uint8_t *word = words->spellings + words->starts[words->distinct];
    uint64_t hash = words->seed;
    int64_t size = 0;
    for (; at < length && !is_blank(text[at]); at++) {
        word[size++] = text[at];
        hash = ((hash << 23 | hash >> 41) ^ text[at]) * 0x9e3779b97f4a7c15;
    }
    word[size++] = '\n';
    words->fields[words->field_count++] = number_of(words, size, hash);
    return at;
}

void split_words(Words *given, const uint8_t *text, const int64_t length) {
    /* A private copy, so that the compiler knows that no store changes it. */
    Words words = *given;
    words.field_count = words.line_count = words.distinct = words.starts[0] = 0;
    for (int64_t at = 0, number = 1; at < length; number++) {
        const int64_t first = words.field_count, margin = text[at];
        bool comment = false;
        while (at < length && !ends_line(text[at])) {
            comment |= text[at] == '*' && words.field_count == first;
            at = comment || is_blank(text[at]) ? at + 1 : read_word(&words, text, at, length);
        }
        if (words.field_count > first) {
            const int64_t line[] = {first, words.field_count - first, number, margin};
            memcpy(words.lines + 4 * words.line_count++, line, sizeof line);
        }
        at += 1 + (at + 1 < length && text[at] == '\r' && text[at + 1] == '\n');
    }
    *given = words;
}
