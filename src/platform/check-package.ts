// Runs before the library's dependencies load, since some of them break inside a bundle with no word of why.
import { packageFile } from "./paths.ts";

packageFile();
