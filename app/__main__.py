"""`python -m forenote`."""

from forenote.cli import main

if __name__ == "__main__":
    main()
