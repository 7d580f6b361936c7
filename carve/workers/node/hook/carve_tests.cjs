// Runs inside the user's Node as it starts: holds the outermost test runner to the chosen tests.
'use strict'

if (process.env.CARVE_TESTS) {
  const path = require('path')
  const asked = JSON.parse(require('fs').readFileSync(process.env.CARVE_TESTS, 'utf8'))
  const script = process.argv[1] || ''
  const program = path.basename(script).replace(/^_|\.[cm]?js$/g, '')
  // `node --test` starts a process for each file.
  const isTestFile = asked.runner === 'node' && process.env.NODE_TEST_CONTEXT
  const isChosen = (file) => path.join(asked.root, file) === script

  if (isTestFile && asked.files.length && !asked.files.some(isChosen)) process.exit(0)
  if (isTestFile || program === asked.runner) {
    const end = process.argv.indexOf('--')
    process.argv.splice(end < 0 ? process.argv.length : end, 0, ...asked.arguments)
    // A test may start a runner of its own.
    delete process.env.CARVE_TESTS
    for (const [name, added] of Object.entries(asked.added)) {
      process.env[name] = (process.env[name] || '').replace(added, '')
      if (!process.env[name]) delete process.env[name]
    }
  }
}
