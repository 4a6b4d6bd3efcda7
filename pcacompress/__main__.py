"""`python -m pcacompress`."""

from pcacompress.cli import main

if __name__ == "__main__":
    main()
