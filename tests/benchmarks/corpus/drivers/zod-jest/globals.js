module.exports = { describe, expect, test };
