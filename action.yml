name: playproof
description: Prove which Ansible variables are defined when each task is reached, and annotate the reads that fail

inputs:
  command:
    description: "`analyze` for the given command lines, or `check` for the whole repository."
    default: analyze
  args:
    description: Arguments of the command. Quotes group words; nothing is expanded. By default, the runs in playproof.yml.
    default: ""
  fail-on:
    description: What fails the job, with commas between several, such as `warning,unchecked`. By default, `fail-on` in playproof.yml, else `error`.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .

runs:
  using: composite
  steps:
    - name: Identify the source
      id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find Cargo.toml Cargo.lock graph analyzer cli -type f | LC_ALL=C sort | git hash-object --stdin-paths | git hash-object --stdin)
        echo "key=playproof-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$hash" >> "$GITHUB_OUTPUT"

    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/playproof
        key: ${{ steps.source.outputs.key }}

    - name: Build playproof
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rustup toolchain install 1.95 --profile minimal --no-self-update
        cd "$GITHUB_ACTION_PATH"
        cargo +1.95 install --locked --path cli --root "$RUNNER_TEMP/playproof" --target-dir "$RUNNER_TEMP/playproof-build"

    # Saved before the analysis, since a job that fails saves no cache at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/playproof
        key: ${{ steps.source.outputs.key }}

    - name: Analyze
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PLAYPROOF_COMMAND: ${{ inputs.command }}
        PLAYPROOF_ARGS: ${{ inputs.args }}
        PLAYPROOF_FAIL_ON: ${{ inputs.fail-on }}
      run: |
        printf '%s\n' "$PLAYPROOF_COMMAND --format github ${PLAYPROOF_FAIL_ON:+--fail-on '$PLAYPROOF_FAIL_ON'} $PLAYPROOF_ARGS" | xargs "$RUNNER_TEMP/playproof/bin/playproof"
