/* A breadth-first order from a node at the edge of each component (Cuthill and McKee 1969). */
#include "native.h"

/* Queues the nodes that `root` reaches, and stamps them with `mark`. Returns how many. */
static int64_t search(const Graph *graph, const int64_t *starts, const int64_t *factors,
                      const int64_t root, const double mark, int64_t *queue, double *marks) {
    int64_t queued = 0;
    queue[queued++] = root;
    marks[root] = mark;
    for (int64_t done = 0; done < queued; done++) {
        for (int64_t l = starts[queue[done]]; l < starts[queue[done] + 1]; l++) {
            const int64_t *range = graph->scope_starts + factors[l];
            for (int64_t i = range[0]; i < range[1]; i++) {
                if (marks[graph->scopes[i]] != mark) {
                    marks[graph->scopes[i]] = mark;
                    queue[queued++] = graph->scopes[i];
                }
            }
        }
    }
    return queued;
}

/* `scratch` has a zero for each entry of the scopes, and 2 n + 1 more. */
void sweep_order(const Graph *graph, int64_t *scratch, double *turns) {
    const int64_t n = graph->nodes;
    int64_t *starts = scratch;
    int64_t *queue = starts + n + 1;
    int64_t *factors = queue + n;
    for (int64_t i = 0; i < graph->scope_starts[graph->factors]; i++) {
        starts[graph->scopes[i]]++;
    }
    for (int64_t node = 0; node < n; node++) {
        starts[node + 1] += starts[node];
        turns[node] = -1;
    }
    for (int64_t f = 0; f < graph->factors; f++) {
        for (int64_t i = graph->scope_starts[f]; i < graph->scope_starts[f + 1]; i++) {
            factors[--starts[graph->scopes[i]]] = f;
        }
    }
    for (int64_t root = 0, turn = 0; root < n; root++) {
        if (turns[root] < 0) {
            const int64_t count = search(graph, starts, factors, root, -2, queue, turns);
            search(graph, starts, factors, queue[count - 1], -3, queue, turns);
            for (int64_t i = count - 1; i >= 0; i--) {
                turns[queue[i]] = turn++;
            }
        }
    }
}
