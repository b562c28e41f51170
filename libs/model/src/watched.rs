//! The files and processes that are watched, by the names that findings, rules and searches use.

/// A name, and patterns for the end of a path. `*` stands for any part of one name, and a final
/// `**` for all that lies below.
pub type Watched = (&'static str, &'static [&'static str]);

/// The family of the paths that an operator adds.
pub const CUSTOM: &str = "custom";

pub const CREDENTIALS: [Watched; 20] = [
    ("aws", &[".aws/**"]),
    ("azure", &[".azure/*"]),
    ("cargo", &[".cargo/credentials*"]),
    (CUSTOM, &[]),
    ("docker", &[".docker/config.json"]),
    ("dotenv", &[".env", ".env.*"]),
    (
        "gcloud",
        &[
            "gcloud/*.db",
            "gcloud/*credentials.json",
            "gcloud/legacy_credentials/**",
        ],
    ),
    ("gh", &["gh/hosts.yml"]),
    ("git", &[".git-credentials", "git/credentials"]),
    (
        "gnupg",
        &[".gnupg/private-keys-v1.d/*", ".gnupg/secring.gpg"],
    ),
    ("kubeconfig", &[".kube/config"]),
    ("maven", &[".m2/settings*.xml"]),
    ("netrc", &[".netrc"]),
    ("npm", &[".npmrc"]),
    ("pypi", &[".pypirc"]),
    ("rubygems", &[".gem/credentials", "gem/credentials"]),
    ("runner", &[".credentials", ".credentials_*"]),
    (
        "service-account",
        &["serviceaccount/token", "serviceaccount/*/token"],
    ),
    ("ssh", &[".ssh/*"]),
    ("vault", &[".vault-token"]),
];

/// Files that fit one of those patterns, and hold no secret.
pub const NOT_CREDENTIALS: [&str; 7] = [
    ".env.example",
    ".env.sample",
    ".env.template",
    ".ssh/*.pub",
    ".ssh/authorized_keys*",
    ".ssh/config",
    ".ssh/known_hosts*",
];

pub const GIT_HOOK: &str = "git-hook";
pub const PYTHON_STARTUP: &str = "python-startup";
pub const RUNNER: &str = "runner";
pub const SOURCE: &str = "source";
pub const WORKFLOW: &str = "workflow";

pub const PLACES: [Watched; 11] = [
    ("authorized-keys", &["authorized_keys", "authorized_keys2"]),
    (
        "cron",
        &[
            "etc/crontab",
            "cron.d/*",
            "cron.hourly/*",
            "cron.daily/*",
            "cron.weekly/*",
            "cron.monthly/*",
            "crontabs/*",
            "spool/cron/*",
        ],
    ),
    (GIT_HOOK, &[".git/hooks/*"]),
    ("ld-preload", &["ld.so.preload"]),
    (
        PYTHON_STARTUP,
        &[
            "site-packages/*.pth",
            "site-packages/*customize.py",
            "dist-packages/*.pth",
            "dist-packages/*customize.py",
        ],
    ),
    // These two depend on where the job is.
    (RUNNER, &[]),
    (SOURCE, &[]),
    (
        "shell-startup",
        &[
            ".bashrc",
            ".bash_profile",
            ".bash_login",
            ".bash_logout",
            ".profile",
            ".zshrc",
            ".zshenv",
            ".zprofile",
            "fish/config.fish",
            "etc/bash.bashrc",
            "etc/environment",
            "etc/profile",
            "profile.d/*",
        ],
    ),
    ("sudoers", &["etc/sudoers", "sudoers.d/*"]),
    ("systemd", &["systemd/system/**", "systemd/user/**"]),
    (WORKFLOW, &[".github/workflows/*"]),
];

/// Git puts these in every new repository, and never runs them.
pub const NOT_PLACES: [&str; 1] = [".git/hooks/*.sample"];

pub const JOB_PROCESS: &str = "job-process";
pub const OTHER_PROCESS: &str = "other-process";
pub const TARGETS: [&str; 4] = [
    crate::names::WORKER,
    "Runner.Listener",
    JOB_PROCESS,
    OTHER_PROCESS,
];

/// Stands for every program that a compiler or linker wrote, since each build has others.
pub const COMPILER_OUTPUT: &str = "compiler-output";

/// Given a [`crate::names::program_family`], which may have a target's name in front.
pub fn is_compiler(family: &str) -> bool {
    const COMPILERS: [&str; 14] = [
        "go", "ld", "ld.bfd", "ld.gold", "ld.lld", "ld.mold", "link", "lld", "mold", "objcopy",
        "rustc", "strip", "tcc", "zig",
    ];
    COMPILERS.contains(&family.rsplit('-').next().unwrap_or(family))
}

/// Whether each file of this family or place is a thing of its own. Any wheel may bring a `.pth`
/// file, so that one which is known must not vouch for another.
pub fn is_known_by_file(name: &str) -> bool {
    name == PYTHON_STARTUP || name == CUSTOM
}
