# The defaults for prompts that are sent from this repository. In one of your own, `muster init` writes this file.
runner: sample-talker
verify: [node check.js]
protect: [check.js]
workspace:
  setup_changes: drop
