# What needs other machines than the one that runs .ci/run. docs/reference/platforms.md describes each job.
name: Platforms

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  linux:
    name: Executable for ${{ matrix.arch }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { arch: x86_64, runner: ubuntu-24.04, systemd-tests: "" }
          # The test with a bucket needs MinIO, which is known to be in conda-forge only for x86-64.
          - { arch: aarch64, runner: ubuntu-24.04-arm, systemd-tests: not bucket }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0 # The upgrade test builds the last release.
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - name: Install Debian's tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends debian-archive-keyring debootstrap pebble python3-venv systemd-container
      - name: Build for glibc 2.28
        run: |
          packaging/release
          echo "EXECUTABLE=$(echo dist/appliance-*-linux-"$(uname -m)")" >> "$GITHUB_ENV"
      - name: Test the executable
        # packaging/test would first fetch tools that these tests do not need.
        run: |
          packaging/test-model
          .venv-dev/bin/python -m pytest tests/test_story.py tests/test_packaging.py --executable "$EXECUTABLE"
      - name: Follow the manual under systemd
        env:
          CHOSEN: ${{ matrix.systemd-tests }}
        run: packaging/test-systemd --executable "$EXECUTABLE" -k "$CHOSEN"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: linux-${{ matrix.arch }}
          path: dist/appliance-*
          if-no-files-found: error
          retention-days: 1

  checksums:
    name: Both executables, with SHA256SUMS
    needs: linux
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions: {}
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: linux-*
          merge-multiple: true
      - name: Check each against the sum from the machine that built it
        run: |
          cat ./*-x86_64.sha256 ./*-aarch64.sha256 > SHA256SUMS
          rm ./*.sha256
          sha256sum --check --strict SHA256SUMS
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: appliance-linux
          path: |
            appliance-*
            SHA256SUMS
          if-no-files-found: error

  arm-source:
    name: From source on Debian for arm64
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install Debian's tools
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends debian-archive-keyring debootstrap python3-venv
      - name: Allow the nested user namespaces that Ubuntu restricts
        run: sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: packaging/test-arm

  macos:
    name: Quick tests on macOS
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.12" # The locked cytoolz, which only tests use, has no wheel for 3.13.
      - name: Add the loopback addresses that Linux has by itself
        run: for last in 2 3; do sudo ifconfig lo0 alias "127.0.0.$last" up; done
      - run: PYTHON=python3.12 packaging/test --fast
