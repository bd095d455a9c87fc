# Builds the images of dockerfiles/, and publishes those of the main branch.
name: Images

on:
  pull_request:
    paths: [dockerfiles/**, .github/workflows/images.yml]
  push:
    branches: [main]
    paths: [dockerfiles/**, .github/workflows/images.yml]
  workflow_dispatch:

permissions:
  contents: read
  packages: write

jobs:
  image:
    name: ${{ matrix.image }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - { image: build-manylinux, file: build-manylinux, target: build }
          - { image: test-ubuntu24.04, file: test-ubuntu24.04, target: plain }
          - { image: test-ubuntu24.04-gdb, file: test-ubuntu24.04, target: gdb }
          - { image: test-ubi10, file: test-ubi10, target: plain }
    env:
      IMAGE: ${{ matrix.image }}
      FILE: dockerfiles/${{ matrix.file }}.Dockerfile
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: docker build --file "$FILE" --target "$TARGET" --tag "$IMAGE" dockerfiles
      - if: github.ref == 'refs/heads/main'
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          for tag in main "$GITHUB_SHA"; do
            docker tag "$IMAGE" "ghcr.io/${GITHUB_REPOSITORY,,}/$IMAGE:$tag"
            docker push "ghcr.io/${GITHUB_REPOSITORY,,}/$IMAGE:$tag"
          done
