# pnpm fails on an install script that is not listed. Node 20 needs better-sqlite3's; esbuild works without its own.
allowBuilds:
  better-sqlite3: true
  esbuild: false
