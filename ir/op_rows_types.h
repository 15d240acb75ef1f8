#define TYPES_OP_ROWS(X)
