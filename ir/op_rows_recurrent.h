/* ops/recurrent.c, ops/reduce.c */
#define RECURRENT_OP_ROWS(X) X(RNN, rnn) X(GRU, gru) X(LSTM, lstm) X(CUM_PROD, cum_prod)
