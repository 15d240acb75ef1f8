# The command line, the benchmark helper and the examples.
