# One prompt on two runners and two repositories, and then a report. Try it with:
#   muster submit -f docs/examples/matrix.yaml --dry-run
name: linter
tasks:
  - name: upgrade
    prompt: Upgrade the linter, and mend what it finds.
    verify: [npm run lint]
    matrix:
      runner: [claude, codex]
      repo: ["https://example.com/shop.git", "https://example.com/api.git"]
  - name: report
    command: cat "$MUSTER_TASK_FILE"
    depends_on: [upgrade]
