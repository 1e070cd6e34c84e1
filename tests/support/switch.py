import json


def switch_plugins_off(home, is_off=True):
    """As if Anthropic had, and Claude Code had saved that. Only a throwaway home may be told so."""
    saved = {"cachedGrowthBookFeatures": {"tengu_plugin_hooks_modules": not is_off}}
    home.write(home.config, json.loads(home.config.read_text()) | saved)
    home.env.pop("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", None)
