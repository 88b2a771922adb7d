"""The command line: the only click, tqdm and printing."""
