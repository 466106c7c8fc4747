import { defineConfig } from "vitest/config";

const vendor = (name: string, packages: string) => ({
  name: `vendor-${name}`,
  test: new RegExp(`node_modules/(${packages})/`),
});

// The bundle is committed. Stable names and separate vendor chunks keep its diffs small.
export default defineConfig({
  base: "./",
  resolve: { preserveSymlinks: true },
  build: {
    outDir: "../src/stepwell/web/static",
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    reportCompressedSize: false,
    license: { fileName: "third-party-licences.md" },
    rolldownOptions: {
      checks: { moduleLevelDirective: false },
      output: {
        entryFileNames: "assets/[name].js",
        chunkFileNames: "assets/[name].js",
        assetFileNames: "assets/[name][extname]",
        codeSplitting: {
          groups: [
            vendor("react", "react|react-dom|react-router|scheduler|@tanstack|openapi-fetch"),
            vendor("icons", "lucide-react"),
            vendor("graph", "@xyflow|@dagrejs"),
            vendor("forms", "@rjsf|@cfworker"),
          ],
        },
      },
    },
  },
  test: {
    include: ["src/**/*.test.ts"],
    // Node 20 has JSON.rawJSON only behind this flag.
    execArgv: "rawJSON" in JSON ? [] : ["--harmony-json-parse-with-source"],
  },
});
