# Publishes the archives and the npm package's tarball, for a tag such as v0.2.0.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  build:
    name: make ${{ matrix.target }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    strategy:
      matrix:
        target: [dist]
        # A binary runs on the glibc that it was built with, or a newer one. So Linux is the oldest that is offered.
        runner: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel]
        include:
          - { target: wasm, runner: ubuntu-24.04 }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - name: Check that the tag is the version
        run: |
          grep -qx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -q "\"version\": \"${GITHUB_REF_NAME#v}\"" wasm/package.json

      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      # On macOS a prebuilt RocksDB would be a shared library, so there it is compiled.
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - run: make ${{ matrix.target }}

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}-${{ matrix.runner }}
          path: ${{ matrix.target == 'dist' && 'target/dist/*' || 'target/npm/*.tgz' }}
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: files
          merge-multiple: true

      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md in the archive." files/*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
