// A sample runner whose provider is always down, so that its circuit opens. It contacts nothing.
console.log('Sample script: it only pretends to call a provider.');
console.error('Error: connection refused (a sample outage)');
process.exitCode = 1;
