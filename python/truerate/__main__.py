"""`python -m truerate` is the `truerate` command."""

from .cli import main

if __name__ == "__main__":
    main()
