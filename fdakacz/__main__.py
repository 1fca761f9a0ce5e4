"""``python -m fdakacz`` is the command line."""

from fdakacz.cli import main

if __name__ == "__main__":
    main()
