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
  since:
    description: For `check`, the revision whose findings are left out. `auto` is the base of a pull request, and nothing on other events. An empty value reports all.
    default: auto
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
        PLAYPROOF_SINCE: ${{ inputs.command == 'check' && inputs.since || '' }}
      run: |
        since=$PLAYPROOF_SINCE
        if [ "$since" = auto ]; then
          since=
          if [ "$GITHUB_EVENT_NAME" = pull_request ] && ! [[ $PLAYPROOF_ARGS =~ --(since|upgrade-from|fix|write-baseline) ]]; then
            since="origin/$GITHUB_BASE_REF..."
            # The usual checkout is the merge into the base, without its history.
            if [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ]; then
              since=$(git cat-file commit HEAD | sed -n '2s/^parent //p')
              git cat-file -e "$since" 2> /dev/null || git fetch --quiet --no-tags --depth=1 origin "$since"
            fi
          fi
        fi
        printf '%s\n' "--format github ${PLAYPROOF_FAIL_ON:+--fail-on '$PLAYPROOF_FAIL_ON'} $PLAYPROOF_ARGS" |
          xargs "$RUNNER_TEMP/playproof/bin/playproof" "$PLAYPROOF_COMMAND" ${since:+"--since=$since"}
