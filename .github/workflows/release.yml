# A tag such as v0.1.0 makes a draft release, and the tag action-v0.1.0 of a commit that adds the bundled action.
# With the variable IMAGE_REPOSITORY, such as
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
      - run: git config --global safe.directory "$PWD" && make packages action-program
      - run: cp target/action/runprint-* target/packages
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
      - name: Bundle the action, and pin it to this release's programs
        run: |
          action/build.sh
          action/pin.sh release "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" >action/dist/release.json
          git add --force action/dist
          git -c user.name=Runprint -c user.email=runprint@example.org commit --message "Bundle the action of $GITHUB_REF_NAME"
      - name: Tag that commit, and draft the release
        run: |
          gh auth setup-git
          git push origin "HEAD:refs/tags/action-$GITHUB_REF_NAME"
          notes="The action: \`- uses: $GITHUB_REPOSITORY/action@$(git rev-parse HEAD) # action-$GITHUB_REF_NAME\`"
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "$notes" --generate-notes release/*
        env:
          GH_TOKEN: ${{ github.token }}
