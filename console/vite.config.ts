import { defineConfig, type Plugin } from "vite";

const LICENCES = "licences.md";

/** Moves the licences of what is bundled into the script, so that they go wherever it goes. */
const licencesInScript: Plugin = {
  name: "licences-in-script",
  generateBundle: {
    order: "post",
    handler(_options, bundle) {
      const [licences, script] = [bundle[LICENCES], bundle["console.js"]];
      if (licences?.type !== "asset" || script?.type !== "chunk") this.error("no licences to move");
      const text = String(licences.source).replaceAll("*/", "* /").replaceAll("\r", "");
      script.code += `\n/*!\n${text}*/\n`;
      Reflect.deleteProperty(bundle, LICENCES);
    },
  },
};

export default defineConfig({
  base: "./",
  plugins: [licencesInScript],
  server: { proxy: { "/api": process.env.LEVERET_HTTP_URL ?? "http://127.0.0.1:15672" } },
  build: {
    outDir: "../src/http/assets",
    emptyOutDir: true,
    target: ["chrome134", "firefox135", "safari18.4"],
    license: { fileName: LICENCES },
    modulePreload: false,
    rolldownOptions: {
      output: { entryFileNames: "console.js", assetFileNames: "console[extname]" },
    },
  },
});
