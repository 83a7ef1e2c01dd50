name: Regenerate and build the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  book:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
          cache: pip
      - run: make reproduce
      - run: make book
      - uses: actions/upload-artifact@v4
        with:
          name: book
          path: |
            build/book/html
            figures/quick
