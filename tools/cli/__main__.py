"""`python -m haartrack.tools.cli` is the `haartrack` command."""

from haartrack.tools.cli import main

if __name__ == "__main__":
    main()
