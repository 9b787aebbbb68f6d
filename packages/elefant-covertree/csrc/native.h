/* What Python calls in elefant-covertree. */
#pragma once
#include <elefant/simd.h>

/* The most children of a node, and the owner of a point that has none yet. */
enum { FAN = 16, UNCLAIMED = 255 };
/* The most features of points that go in columns, and the values that follow a table of those. */
enum { NARROW_FEATURES = 64, COLUMN_PADDING = 32 };

typedef enum {
    EUCLIDEAN,
    MANHATTAN,
    CHEBYSHEV,
    HAMMING,
    LEVENSHTEIN,
    C_FUNCTION,
    PYTHON_FUNCTION,
    KERNEL
} Kind;

/* The type of a coordinate, by its size. */
typedef enum { BYTES = 1, FLOATS = 4, DOUBLES = 8 } Storage;

/* Rows of numbers, or strings of int32 symbols. */
typedef struct {
    int64_t features;
    const void *values;
    Storage storage;
    const int64_t *starts; /* where each string begins */
} Points;

/* How to measure from a source to a target. While a tree is built, both are the data. */
typedef struct {
    Kind kind;
    /* Rounding moves a distance d by less than relative_error * d + absolute_error. */
    double relative_error;
    double absolute_error;
    Points sources;
    Points targets;
    int64_t symbols;
    double (*function)(const double *, const double *, int64_t);
    /* Source, targets, their number, bound, distances. It returns false if it failed. */
    bool (*callback)(int64_t, const int32_t *, int64_t, double, double *);
    bool failed;
} Space;

/* Node 0 is the root. A node's children are adjacent, and the first shares its centre. */
typedef struct {
    int64_t points;
    int64_t nodes;
    int32_t *order;    /* the points, such that each node's are adjacent */
    double *to_centre; /* by position in `order`: the distance to the leaf's centre */
    int32_t *centre;
    int32_t *begin;
    int32_t *end;
    int32_t *first_child;
    uint8_t *children;
    uint8_t *voronoi; /* whether each point went to the child with the nearest centre */
    double *radius;
    double *gaps; /* FAN a node: from its centre to those of its siblings */
    /* For narrow rows, in their type: a block for each leaf, and for the children of each node. */
    void *columns;
    void *centre_columns;
} Tree;

/* One level of construction. Open node i writes its children to slots i * FAN onwards. */
typedef struct {
    int64_t leaf_points, largest_leaf; /* the points that a leaf should hold, and the most */
    int32_t *open;
    uint8_t *stalls; /* by node: the splits in a row above it that achieved little */
    uint8_t *owner;
    int32_t *spare_order;
    double *spare_distances;
    int32_t *centre;
    int32_t *end;
    double *radius;
    double *gaps;
} Level;

/* With k > 0, each query's best so far. With k = 0, a list of the pairs within `radius`, whose
 * `count` goes on past its `capacity`. */
typedef struct {
    int64_t k;
    double radius;
    int64_t offset; /* added to each index */
    double *distances;
    int64_t *indices;
    int64_t *queries;
    int64_t capacity;
    int64_t count;
} Found;

/* Rows in single precision, and the work space of the scan that multiplies them. */
typedef struct {
    void *sgemm;
    const double *origin;
    double scale;
    int64_t tile; /* targets in one product */
    int64_t band; /* sources in one product */
    float *sources;
    float *source_norms;
    float *targets;
    float *target_norms;
    float *products;
} Scan;

/* Each `scratch` is zeroed, and as large as `Pairing.scratch` in spaces.py makes it. */
void start_root(Space *space, const Tree *tree, int64_t begin, int64_t end, void *scratch);
void choose_centres(Space *space, const Tree *tree, const Level *level, int64_t open,
                    void *scratch);
void assign_points(Space *space, const Tree *tree, const Level *level, int64_t open, int64_t begin,
                   int64_t end, void *scratch);
void gather_children(const Tree *tree, const Level *level, int64_t open);
void split_nodes(Space *space, const Tree *tree, const Level *level, int64_t first, int64_t last,
                 void *scratch);
/* Lists in `open` the leaves from `first` on that should be split, and returns their number. */
int64_t open_nodes(const Tree *tree, const Level *level, int64_t first);
/* Appends the children of the open nodes to the tree, which must have room for them. */
void adopt_children(Tree *tree, const Level *level, int64_t count);
/* Fills the blocks of these nodes from the rows. */
void store_columns(const Points *rows, const Tree *tree, int64_t first, int64_t last);
/* Fills the rows from the blocks. */
void restore_rows(const Points *rows, const Tree *tree);

void locate(Space *space, const Tree *tree, int64_t begin, int64_t end, int32_t *positions,
            void *scratch);
/* A counting sort of the queries. `starts` has a zero for each group of positions, which begin
 * at -GROUP_POINTS. */
enum { GROUP_POINTS = 64 };
void order_by_position(const int32_t *positions, int64_t count, int64_t *starts, int64_t groups,
                       int64_t *queries);
/* Returns the number of distances that it computed. Here and in `scan_pairs`, null `queries` stand
 * for the first `count`. */
int64_t search_tree(Space *space, const Tree *tree, const int64_t *queries, int64_t count,
                    Found *found, void *scratch);
/* Fills the lists of these queries with infinity and `missing`. */
void clear_neighbours(const Found *found, int64_t begin, int64_t end, int64_t missing);
void sort_neighbours(const Found *found, int64_t begin, int64_t end);
/* Moves each pair to the end of its query's group so far, and moves that end on. */
void group_pairs(const Found *pairs, int64_t *ends, double *distances, int64_t *indices);
void sort_groups(const int64_t *starts, int64_t begin, int64_t end, double *distances,
                 int64_t *indices);

void measure_from(Space *space, int64_t source, const int32_t *targets, int64_t count, double *out,
                  void *scratch);
/* Offers points in this order while their `lower` bounds allow, and returns how many. */
int64_t offer_in_order(Space *space, int64_t query, const int32_t *order, const double *lower,
                       int64_t count, Found *found, void *scratch);

void scan_pairs(Space *space, const int64_t *queries, int64_t count, int64_t begin, int64_t end,
                Found *found, void *scratch);
void pack_sources(const Space *space, const Scan *scan, const int64_t *queries, int64_t count);
void scan_products(const Space *space, const Scan *scan, const int64_t *queries, int64_t count,
                   int64_t begin, int64_t end, Found *found);
void scan_strings(const Space *space, const int64_t *queries, int64_t count, int64_t begin,
                  int64_t end, Found *found, void *scratch);

bool TYPED(all_within)(const real *values, int64_t count, double limit);
