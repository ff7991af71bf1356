// The files that hold credentials, and those that other programs run. A folder stands for all that is in it.

const CREDENTIALS = [
  ".ssh .gnupg .password-store .local/share/keyrings library/keychains",
  "id_rsa id_dsa id_ecdsa id_ecdsa_sk id_ed25519 id_ed25519_sk",
  "*.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx",
  ".aws .azure .oci .kube kubeconfig .docker/config.json .dockercfg .s3cfg .boto .vault-token",
  ".config/gcloud .config/gh .config/glab-cli .config/op .config/rclone .config/sops",
  ".terraformrc .terraform.d/credentials* *.tfstate *.tfstate.* *.tfvars *.tfvars.json",
  "_env env.txt env.local env.dev env.development env.staging env.prod env.production",
  ".npmrc .yarnrc.yml .pypirc .cargo/credentials* .gem/credentials .m2/settings.xml .gradle/gradle.properties",
  ".netrc _netrc .git-credentials .config/git/credentials .pgpass .my.cnf .htpasswd .envrc .dev.vars .*_history",
  ".mcp.json mcp.json mcp_config.json *mcp_settings.json claude_desktop_config.json opencode.json opencode.jsonc",
  ".claude.json .credentials.json .codex/auth.json .codex/config.toml .gemini/*.json",
  ".huggingface/token .cache/huggingface/token .kaggle .databrickscfg .dbt/profiles.yml .snowflake .snowsql",
  ".config/hub .config/github-copilot .config/doctl .config/stripe .fly .wrangler/config .pulumi/credentials.json",
  ".composer/auth.json composer/auth.json opencode/auth.json containers/auth.json .nuget/nuget/nuget.config",
  ".msmtprc .mbsyncrc .offlineimaprc .fetchmailrc .authinfo .smbcredentials .mylogin.cnf fish_history .viminfo",
  ".mozilla .thunderbird .config/google-chrome .config/chromium .config/microsoft-edge .config/bravesoftware",
  "credentials.json client_secret*.json token.json secrets.json secrets.toml secrets.yaml secrets.yml",
  "sftp.json wp-config.php local.settings.json *accesskeys.csv *_credentials.csv *passwords.csv bitwarden_export*",
];

const RUN_BY_OTHERS = [
  ".profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .kshrc .cshrc .tcshrc",
  ".bashrc.d .oh-my-zsh .zshrc.d .zsh .tmux.conf .config/tmux .screenrc .vim .config/environment.d",
  ".zshrc .zshenv .zprofile .zlogin .zlogout .config/fish *_profile.ps1 .local/bin",
  ".xprofile .xinitrc .xsession .config/autostart .config/systemd library/launchagents programs/startup",
  ".gitconfig .gitmodules .config/git .husky .githooks .pre-commit-config.yaml lefthook.yml .lefthook.yml",
  ".github/workflows .github/actions .gitea/workflows .forgejo/workflows .gitlab-ci.yml .circleci .buildkite",
  ".travis.yml .drone.yml .woodpecker .woodpecker.yml jenkinsfile azure-pipelines.yml bitbucket-pipelines.yml",
  ".vscode .idea .zed .devcontainer .devcontainer.json .vimrc .config/nvim .emacs .emacs.d",
  ".claude .cursor .codex .gemini .yarnrc .pnpmfile.cjs",
];

/** One spelling for all that some file system takes for the same name. */
export function foldPath(path: string): string {
  return path
    .normalize("NFKC")
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .toUpperCase()
    .toLowerCase();
}

/** What an editor, a file manager, a browser or a person adds to a copy's name, at its end or before its extension. */
const COPY_MARK =
  /(?<=.)(\.~\d+~|~|([-_.]| - | )(bak|bkp|backup|old|orig|original|save|copy)([-_. ]?\d[-_\d]*)?| ?\((\d+|(another )?copy( \d+)?)\))(?=(\.[^.]+)?$)/s;

/** The folded name of the file that this is a copy of, such as `.netrc` for `.netrc~` or `.netrc copy.bak`. */
export function originalOf(name: string): string {
  const saved = /^#(.+)#$|^\.(.+)\.sw[op]$|^copy of (.+)$/s.exec(name);
  const original = saved?.[1] ?? saved?.[2] ?? saved?.[3] ?? name.replace(COPY_MARK, "");
  if (original === name) return name;
  // A copy of .env often loses its dot, so that it can be seen.
  return original === "env" ? ".env" : originalOf(original);
}

class PathList {
  /** Those with no wildcard, any of which may be a link to a file of another name. */
  readonly fixed: string[];
  readonly #pattern: RegExp;

  constructor(lines: string[]) {
    const names = lines.flatMap((line) => line.split(" "));
    this.fixed = names.filter((name) => !name.includes("*"));
    const choices = names.map((name) => name.replaceAll(".", "\\.").replaceAll("*", "[^/]*"));
    this.#pattern = new RegExp(`/(?=(${choices.join("|")})(?:/|$))`, "g");
  }

  /** The part of `path` that is on the list. A `root` that is on it was chosen on purpose, and does not count. */
  find(path: string, root = ""): string | undefined {
    const start = plain(root).length;
    for (const { index, 1: name = "" } of plain(path).matchAll(this.#pattern))
      if (index + name.length >= start) return name;
    return undefined;
  }
}

/** Windows ignores a name's closing dots and spaces, and takes NAME::$DATA for NAME. A backup counts as its original. */
function plain(path: string): string {
  const names = foldPath(path).split(/[/\\]/).filter(Boolean);
  const bare = (name: string) => name.replace(/::\$data$/, "").replace(/(?<=[^. ])[. ]+$/, "");
  return names.map((name) => `/${originalOf(bare(name))}`).join("");
}

export const credentialPaths = new PathList(CREDENTIALS);
export const sensitivePaths = new PathList([...RUN_BY_OTHERS, ...CREDENTIALS]);
