"""Reading and writing shared by stages and tools: output files, tables of text, and arrays of pixels."""
