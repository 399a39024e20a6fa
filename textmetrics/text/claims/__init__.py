"""The claims of an answer, as a language model writes one."""
