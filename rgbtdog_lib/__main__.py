"""`python -m rgbtdog_lib`, which torchrun needs."""

from rgbtdog_lib.cli import main

if __name__ == "__main__":
    main()
