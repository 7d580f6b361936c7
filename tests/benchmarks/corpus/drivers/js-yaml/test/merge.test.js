'use strict'
const assert = require('node:assert/strict')
const { test } = require('node:test')
const yaml = require('..')

test('reads scalars, lists and maps', () => {
  assert.deepEqual(yaml.load('a: 1\nb: [true, null]\n'), { a: 1, b: [true, null] })
})

test('reads what it wrote', () => {
  const value = { name: 'two\nlines', sizes: [1.5, 2] }
  assert.deepEqual(yaml.load(yaml.dump(value)), value)
})

test('lets a key override a merged one', () => {
  const { child } = yaml.load('base: &base {a: 1, b: 2}\nchild: {<<: *base, b: 3}\n')
  assert.deepEqual(child, { a: 1, b: 3 })
})

test('merges every key of an anchor', () => {
  const { child } = yaml.load('base: &base {a: 1, __proto__: 2}\nchild: {<<: *base}\n')
  assert.equal(Object.keys(child).join(), 'a,__proto__')
})

test('refuses a duplicated key', () => {
  assert.throws(() => yaml.load('a: 1\na: 2\n'), /duplicated mapping key/)
})
