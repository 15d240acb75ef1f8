#define QUANT_OP_ROWS(X)
