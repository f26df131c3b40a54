# Plan, implement and review, each on whichever sidecar is free. Put in your own repository, then:
#   muster submit -f docs/examples/chain.yaml --dry-run
name: coupons
tasks:
  - name: plan
    runner: claude
    workspace: { repo: "https://example.com/shop.git", ref: main }
    setup: [npm ci]
    prompt: Plan how to add coupons to the checkout. Write the plan to PLAN.md, and change nothing else.

  # The same settings and conversation, and PLAN.md is there.
  - name: implement
    follow_up_of: plan
    verify: [npm test]
    prompt: Carry out the plan.

  # Another agent, with the work but not the conversation.
  - name: review
    starts_from: [implement]
    runner: codex
    setup: [npm ci]
    verify: [npm test]
    prompt: Review the new coupon code against PLAN.md. Mend what is wrong, and delete PLAN.md.
