export default {
  resolve: { alias: { "zod/v3": new URL("index.ts", import.meta.url).pathname } },
  test: { isolate: false, fileParallelism: false },
};
