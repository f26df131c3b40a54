# Agent work for a weekend. Put in your own repository, then:
#   muster submit -f docs/examples/friday.yaml --dry-run
name: friday
max_concurrent: 4
timeout: 2d
defaults:
  runner: claude
  fallback: codex
  workspace: { repo: "https://example.com/shop.git", ref: main }
  setup: [npm ci]
  verify: [npm test]
  max_cost_usd: 5
tasks:
  - name: dates
    prompt: "Fix the failing date test, as described in #412."
    priority: 10

  - name: orders-index
    prompt: Add a migration that indexes orders by customer.
    concurrency: { key: staging-database }

  - name: coupons-table
    prompt: |
      Add a migration for a table of coupons.
      Keep the old discount column until the next release.
    concurrency: { key: staging-database }

  - name: dependencies
    prompt: Upgrade the minor versions of all dependencies.
    delay: 8h
