"""Times sengi beside its peers. Run `python3 -m bench --help` from the repository's root."""
