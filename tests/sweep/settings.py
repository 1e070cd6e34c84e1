"""Every key of settings.json, of managed settings and of the global config."""

from claude_tmux.testing import ToolUse
from sweep import situations as s
from sweep.case import PLAIN, PROBE, Case, allow, bash, does, env, flags, markdown, merged, skill


def nested(values):
    """Settings, from keys with dots in them."""
    result = {}
    for name, value in values.items():
        for key in reversed(name.split(".")):
            value = {key: value}
        result = merged(result, value)
    return result


def command(name):
    return {"type": "command", "command": f"mark {name}"}


# fmt: off
HTTP_HOOK = s.hook("Stop", type="http", url="<collector>/hook", allowedEnvVars=["WORD"],
                   headers={"x-sweep": "is $WORD"}) | env(WORD="word")
SHELL_SKILL = does(skill("shell"), files={
    ".claude/skills/shell/SKILL.md": markdown("It said !`probe`", description="Runs")})
WORKTREE = Case(files={"part/a": "", "rest/b": ""}) | s.GIT | flags("--worktree", "tree")
BARE_SANDBOX = does(
               bash("touch made ../outside; cat ~/secret; printenv WORD"),
               bash("touch ../excluded"),
               bash("touch again", dangerouslyDisableSandbox=True), env={"WORD": "word"},
               files={"~/secret": "secret"}, settings={"sandbox": {"enabled": True}})
SANDBOX = BARE_SANDBOX | allow("Bash")
CONFIGURABLE = s.INSTALLED | does(skill("kit:wave"), files={
    "../market/kit/.claude-plugin/plugin.json": {
        "userConfig": {"who": {"type": "string", "title": "Who", "description": "Who"}}},
    "../market/kit/skills/wave/SKILL.md": markdown("${user_config.who}", description="Waves")})
CUSTOMISED = s.MCP | s.HELPER | s.hook("Stop")
OLD_FILE = Case(files={"~/.claude/projects/old/old.jsonl": "{}"},
                before=("touch -d '9 days ago' ~/.claude/projects/old/old.jsonl",))

# Name: value, or (value, situation).
USER = {
    "advisorModel": "opus",
    "agent": ("helper", s.HELPER),
    "allowedHttpHookUrls": (["<collector>/other"], HTTP_HOOK),
    "allowedMcpServers": ([{"serverName": "other"}], s.MCP),
    "alwaysThinkingEnabled": False,
    "apiKeyHelper": ("mark key; echo sk-ant-dummy-2", env(ANTHROPIC_API_KEY=None)),
    "attribution.commit": ("By a robot", s.GIT),
    "attribution.pr": ("By a robot", s.GIT),
    "autoCompactEnabled": (False, s.FULL | flags("--autocompact", "100000")),
    "autoCompactWindow": (100_000, s.FULL),
    "autoMemoryDirectory": "~/memories",
    "autoMemoryEnabled": False,
    "autoMode": ({"soft_deny": ["$defaults", "Never touch"]}, s.AUTO),
    "autoMode.classifyAllShell": (True, s.AUTO),
    "availableModels": (["haiku"], flags("--model", "sonnet")),
    "axScreenReader": True,
    "claudeMdExcludes": ["**/CLAUDE.md"],
    "cleanupPeriodDays": (1, OLD_FILE),
    "crossSessionInbound": "refuse",
    "deniedMcpServers": ([{"serverName": "lab"}], s.MCP),
    "disableAgentView": True,
    "disableAllHooks": (True, s.hook("Stop") | s.TEXT),
    "disableAutoMode": ("disable", s.AUTO),
    "disableBundledSkills": True,
    "disabledMcpjsonServers": (["lab"], s.MCP),
    "disableSkillShellExecution": (True, SHELL_SKILL),
    "disableWorkflows": True,
    "editorMode": "vim",
    "effortLevel": "low",
    "enableAllProjectMcpServers": (False, s.MCP),
    "enabledMcpjsonServers": (["lab"], s.MCP),
    "enabledPlugins": ({"kit@market": True}, s.INSTALLED),
    "enableWorkflows": False,
    "enforceAvailableModels": (True, Case(settings={"availableModels": ["haiku"]})),
    "env": {"WORD": "word", "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "999"},
    "extraKnownMarketplaces": ({}, s.KNOWN_MARKET),
    "fallbackModel": (["haiku"], s.OVERLOADED),
    "fastMode": (True, env(CLAUDE_CODE_SKIP_FAST_MODE_ORG_CHECK="1")),
    "fastModePerSessionOptIn": (True, Case(settings={"fastMode": True})),
    "fileCheckpointingEnabled": (True, s.EDITS),
    "fileSuggestion": (command("fileSuggestion"), Case(prompt="read @notes.txt")),
    "forceLoginMethod": "claudeai",
    "hooks": ({}, s.hook("Stop")),
    "httpHookAllowedEnvVars": (["OTHER"], HTTP_HOOK),
    "includeCoAuthoredBy": (False, s.GIT),
    "includeGitInstructions": (False, s.GIT),
    "language": "japanese",
    "model": "sonnet",
    "modelOverrides": ({"claude-opus-4-6": "other"}, flags("--model", "claude-opus-4-6")),
    "otelHeadersHelper": ("<root>/bin/headers", s.OTEL | Case(files={
        "../bin/headers": """#!/bin/sh\necho '{"x-sweep": "helped"}'"""})),
    "outputStyle": "Explanatory",
    "permissions.additionalDirectories": (["<root>/more"], does(
        ToolUse("Read", {"file_path": "<root>/more/a"}), files={"../more/a": "more"})),
    "permissions.allow": ["Write"],
    "permissions.ask": ["Read", "Bash(probe*)"],
    "permissions.defaultMode": "acceptEdits",
    "permissions.deny": ["Read(notes.txt)", "WebSearch"],
    "permissions.disableBypassPermissionsMode": ("disable", s.BYPASS),
    "plansDirectory": ("./plans", s.PLAN),
    "pluginConfigs": ({"kit@market": {"options": {"who": "Ann"}}}, CONFIGURABLE),
    "processWrapper": ("<root>/bin/wrap", Case(files={
        "../bin/wrap": '#!/bin/sh\nmark wrap; exec "$@"'})),
    "remoteControlAtStartup": (True, s.SUBSCRIPTION),
    "sandbox.enabled": (True, SANDBOX),
    "sandbox.allowUnsandboxedCommands": (False, SANDBOX),
    "sandbox.autoAllowBashIfSandboxed": (False, BARE_SANDBOX),
    "sandbox.credentials.envVars": ([{"name": "WORD", "mode": "deny"}], SANDBOX),
    "sandbox.credentials.files": ([{"path": "~/secret", "mode": "deny"}], SANDBOX),
    "sandbox.enableWeakerNestedSandbox": (True, SANDBOX),
    "sandbox.excludedCommands": (["touch ../excluded"], SANDBOX),
    "sandbox.failIfUnavailable": (True, SANDBOX | Case(policy={"sandbox": {"bwrapPath": "/no"}})),
    "sandbox.filesystem.disabled": (True, SANDBOX),
    "sandbox.network.allowedDomains": (["allowed.invalid"], SANDBOX | does(
        bash("curl -sS -m 3 http://other.invalid/"))),
    "showThinkingSummaries": True,
    "skillListingBudgetFraction": 0.0001,
    "skillListingMaxDescChars": 5,
    "skillOverrides": {"greet": "off"},
    "skipAutoPermissionPrompt": (True, s.AUTO),
    "skipDangerousModePermissionPrompt": (True, s.BYPASS),
    "statusLine": command("statusLine"),
    "subagentStatusLine": command("subagentStatusLine"),
    "switchModelsOnFlag": (False, s.BLOCKED),
    "tui": "fullscreen",
    "ultracode": True,
    "useAutoModeDuringPlan": (False, s.PLAN),
    "verbose": (True, Case(output=("--output-format", "json"))),
    "viewMode": "focus",
    "workflowKeywordTriggerEnabled": (True, Case(prompt="ultracode go")),
    "workflowSizeGuideline": "small",
    "worktree.baseRef": ("head", WORKTREE),
    "worktree.sparsePaths": (["part"], WORKTREE),
    "worktree.symlinkDirectories": (["big"], WORKTREE | Case(before=("mkdir big",))),
}

MANAGED = {
    "allowManagedHooksOnly": (True, s.hook("Stop") | s.TEXT),
    "allowManagedMcpServersOnly": (True, s.MCP | Case(policy={"allowedMcpServers": []})),
    "allowManagedPermissionRulesOnly": True,
    "blockedMarketplaces": ([{"source": "directory", "path": "<root>/market"}], s.INSTALLED),
    "claudeMd": "Obey the policy.",
    "disableSideloadFlags": (True, s.TEXT),
    "forceLoginGatewayUrl": "https://gateway.invalid",
    "forceLoginMethod": "claudeai",
    "forceLoginOrgUUID": s.ID,
    "forceRemoteSettingsRefresh": True,
    "policyHelper": ({"path": "<root>/bin/policy", "timeoutMs": 5000, "refreshIntervalMs": 60000},
                     Case(files={"../bin/policy": "#!/bin/sh\nmark policy; "
                                 """echo '{"managedSettings": {"model": "haiku"}}'"""})),
    "requiredMaximumVersion": "2.0.0",
    "requiredMinimumVersion": "99.0.0",
    "strictKnownMarketplaces": ([], s.INSTALLED | s.TEXT),
    "strictPluginOnlyCustomization": (["skills", "agents", "hooks", "mcp"], CUSTOMISED),
    # A policy outranks the settings with which we turn interactive features off.
    "statusLine": command("statusLine"),
    "env": {"CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "true"},
    "permissions.defaultMode": "acceptEdits",
}

# Expected to have no effect on a run, so they go together.
INERT = {
    "agentPushNotifEnabled": True, "askUserQuestionTimeout": "5m", "attribution.sessionUrl": False,
    "autoScrollEnabled": False, "autoUpdatesChannel": "stable", "awaySummaryEnabled": True,
    "companyAnnouncements": ["Hello"], "defaultShell": "powershell", "dialogExpiry": "10m",
    "disableArtifact": True, "disableClaudeAiConnectors": True,
    "disableDeepLinkRegistration": "disable", "disableRemoteControl": True,
    "emojiCompletionEnabled": False, "enableArtifact": False, "feedbackSurveyRate": 1,
    "footerLinksRegexes": [{"type": "regex", "pattern": "Done", "url": "https://a.invalid/"}],
    "inputNeededNotifEnabled": True, "isolatePeerMachines": True, "keybindingFlavor": "readline",
    "minimumVersion": "2.1.100", "preferredNotifChannel": "terminal_bell",
    "prefersReducedMotion": True, "promptSuggestionEnabled": True,
    "prUrlTemplate": "https://a.invalid/{number}", "remote.defaultEnvironmentId": "env_1",
    "respectGitignore": False, "respondToBashCommands": False,
    "showClearContextOnPlanAccept": True, "showTurnDuration": False, "skipWebFetchPreflight": True,
    "spinnerTipsEnabled": False, "spinnerTipsOverride": {"tips": ["Tip"]},
    "spinnerVerbs": {"mode": "replace", "verbs": ["Sweeping"]}, "syncClaudeAiSkills": False,
    "sshConfigs": [{"id": "a", "name": "a", "sshHost": "a.invalid"}],
    "syntaxHighlightingDisabled": True, "teammateMode": "tmux",
    "terminalProgressBarEnabled": False, "terminalTitleFromRename": False, "theme": "light",
    "vimInsertModeRemaps": {"jj": "<Esc>"}, "voice": {"enabled": True, "mode": "tap"},
    "voiceEnabled": True, "wheelScrollAccelerationEnabled": False, "worktree.bgIsolation": "none",
}
INERT_MANAGED = {
    "allowAllClaudeAiMcps": True, "allowedChannelPlugins": [], "channelsEnabled": True,
    "browserExternalPageTools": "disabled", "disableBrowserExternalNavigation": True,
    "disableCommandPluginSources": True, "disableMobileSimulatorTools": True,
    "parentSettingsBehavior": "merge", "pluginSuggestionMarketplaces": ["market"],
    "pluginTrustMessage": "Trust us", "sshHostAllowlist": ["a.invalid"],
    "wslInheritsWindowsSettings": True, "sandbox.socatPath": "/no",
    "sandbox.filesystem.allowManagedReadPathsOnly": True,
    "sandbox.network.allowManagedDomainsOnly": True,
}
GLOBAL_CONFIG = {
    "autoConnectIde": True, "autoInstallIdeExtension": False, "diffTool": "terminal",
    "externalEditorContext": True, "permissionExplainerEnabled": False,
    "teammateDefaultModel": "haiku",
}
SANDBOX_RULES = {
    "filesystem.allowRead": ["."], "filesystem.allowWrite": ["<root>"],
    "filesystem.denyRead": ["~/secret"], "filesystem.denyWrite": ["<root>/project/made"],
    "ignoreViolations": {"*": ["/etc/hosts"]}, "network.allowAllUnixSockets": True,
    "network.deniedDomains": ["denied.invalid"], "network.strictAllowlist": True,
}

NOT_RUN = {
    "Only on macOS": """sandbox.allowAppleEvents sandbox.enableWeakerNetworkIsolation
        sandbox.network.allowLocalBinding sandbox.network.allowMachLookup
        sandbox.network.allowUnixSockets""",
    "Acts inside the sandbox's own proxy or mounts, and needs a remote host or another program": """
        sandbox.credentials.allowPlaintextInject sandbox.credentials.awsPairs
        sandbox.credentials.sigv4 sandbox.network.httpProxyPort sandbox.network.socksProxyPort
        sandbox.network.tlsTerminate sandbox.ripgrep""",
    "Needs a cloud provider's credential service":
        "awsAuthRefresh awsCredentialExport gcpAuthRefresh",
}
# fmt: on


def _cases(table, where):
    for name, entry in table.items():
        value, situation = entry if isinstance(entry, tuple) else (entry, PLAIN)
        label = f"managed {name}" if where == "policy" else name
        yield label, situation | Case(**{where: nested({name: value})})


CASES = {
    **dict(_cases(USER, "settings")),
    **dict(_cases(MANAGED, "policy")),
    "spellcheck": Case(
        settings={"spellcheck": {"enabled": True}},
        files={"../bin/aspell": "#!/bin/sh\nmark aspell"},
    ),
    "a rule from the root in --settings": flags(
        "--settings", '{"permissions": {"deny": ["Read(/notes.txt)"]}}'
    ),
    "a rule from the root in a --settings file": Case(
        args=("--settings", "more.json"),
        files={"more.json": {"permissions": {"deny": ["Read(/notes.txt)"]}}},
    ),
    "inert": Case(settings=nested(INERT)),
    "inert with a subscription": s.SUBSCRIPTION | Case(settings=nested(INERT)),
    "inert managed": Case(policy=nested(INERT_MANAGED)),
    "global config": Case(config=GLOBAL_CONFIG),
    "sandbox rules": SANDBOX | Case(settings={"sandbox": nested(SANDBOX_RULES)}),
    **{
        f"permissions.defaultMode {mode}": does(bash("touch made"), PROBE)
        | Case(env={"IS_SANDBOX": "1"}, settings={"permissions": {"defaultMode": mode}})
        for mode in ("plan", "auto", "dontAsk", "bypassPermissions")
    },
}
