"""The outputs of several systems on one test set, each in a file of its own."""
