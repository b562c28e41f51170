# A tag such as v0.1.0 makes a draft release. With the variable IMAGE_REPOSITORY, such as
# registry.example.org/acme, and the secrets REGISTRY_USER and REGISTRY_PASSWORD, it pushes the images too.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  packages:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The programs need at least the C library that they were built with.
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the tag against the versions
        run: |
          version="${GITHUB_REF_NAME#v}"
          grep --line-regexp --fixed-strings "version = \"$version\"" Cargo.toml
          grep --line-regexp --fixed-strings "appVersion: $version" charts/runprint/Chart.yaml
      - run: git config --global safe.directory "$PWD" && make packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ runner.arch }}
          path: target/packages
          if-no-files-found: error

  images:
    needs: [test, packages]
    if: vars.IMAGE_REPOSITORY != ''
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    env:
      REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: packages-${{ runner.arch }}
          path: packages
      - name: Build and push, from the packages' programs
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          for package in packages/*.deb; do dpkg-deb --extract "$package" unpacked; done
          docker login --username "$REGISTRY_USER" --password-stdin "${REPOSITORY%%/*}" <<<"$REGISTRY_PASSWORD"
          for program in runprint runprint-agent; do
            image="$REPOSITORY/$program:${GITHUB_REF_NAME#v}-$(dpkg --print-architecture)"
            docker build --file Containerfile --target "$program" --build-arg PROGRAMS=prebuilt --tag "$image" unpacked/usr/bin
            docker push "$image"
          done

  manifests:
    needs: images
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - name: Give both architectures one tag
        env:
          REPOSITORY: ${{ vars.IMAGE_REPOSITORY }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${REPOSITORY%%/*}" <<<"$REGISTRY_PASSWORD"
          for program in runprint runprint-agent; do
            image="$REPOSITORY/$program:${GITHUB_REF_NAME#v}"
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          done

  draft:
    needs: [test, packages]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          pattern: packages-*
          merge-multiple: true
          path: release
      - name: Add the chart and the checksums
        working-directory: release
        run: |
          helm package ../charts/runprint
          sums="$(sha256sum -- *)"
          echo "$sums" >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
