# Four shell tasks in a diamond. With `muster dev` running:
#   muster submit -f docs/examples/diamond.yaml --wait
name: diamond
max_concurrent: 2
timeout: 10m
defaults:
  max_retries: 1
  labels: { example: diamond }
tasks:
  - name: numbers
    command: echo 3 4 5

  - name: sum
    depends_on: [numbers]
    command:
      - node
      - -p
      - |
        const { dependencies } = JSON.parse(fs.readFileSync(process.env.MUSTER_TASK_FILE));
        dependencies[0].result.output.split(' ').map(Number).reduce((a, b) => a + b);

  - name: product
    depends_on: [numbers]
    command:
      - node
      - -p
      - |
        const { dependencies } = JSON.parse(fs.readFileSync(process.env.MUSTER_TASK_FILE));
        dependencies[0].result.output.split(' ').map(Number).reduce((a, b) => a * b);

  - name: report
    depends_on: [sum, product]
    command:
      - node
      - -p
      - |
        const { dependencies } = JSON.parse(fs.readFileSync(process.env.MUSTER_TASK_FILE));
        dependencies.map(({ name, result }) => `${name}=${result.output.trim()}`).sort().join(' ');
