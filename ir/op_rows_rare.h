#define RARE_OP_ROWS(X)
