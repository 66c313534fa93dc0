name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ${{ matrix.runner }}
    strategy:
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-latest, target: aarch64-apple-darwin }
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          rust-toolchain: "1.95"
          args: --release --out wheels
      - name: Try the binary, and pack it with its completions
        env:
          NAME: playproof-${{ github.ref_name }}-${{ matrix.target }}
        run: |
          mkdir -p dist "$NAME/completions"
          unzip -j wheels/*.whl '*/scripts/playproof' -d "$NAME"
          "$NAME/playproof" -C testdata/cluster analyze upgrade.yml
          "$NAME/playproof" completions bash > "$NAME/completions/playproof.bash"
          "$NAME/playproof" completions zsh > "$NAME/completions/_playproof"
          "$NAME/playproof" completions fish > "$NAME/completions/playproof.fish"
          cp README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT "$NAME"
          tar czf "dist/$NAME.tar.gz" "$NAME"
          cp wheels/*.whl dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum -- *.whl *.tar.gz > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --draft --notes "See CHANGELOG.md." -- *.whl *.tar.gz SHA256SUMS
