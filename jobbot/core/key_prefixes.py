"""How vendors' secret keys begin, for noticing one where it should not be."""

KEY_PREFIXES = (
    *("rpa_", "r8_", "fd_", "hf_"),  # RunPod, Replicate, FineData, Hugging Face
    *("sk-", "sk_"),  # OpenAI, Stripe and many others
    *("xoxa-", "xoxb-", "xoxc-", "xoxd-", "xoxe-", "xoxp-", "xoxr-", "xoxs-", "xapp-"),  # Slack
    *("gho_", "ghp_", "ghs_", "ghu_", "github_pat_"),
    "AIza",  # Google
    "eyJ",  # any JSON web token
)
