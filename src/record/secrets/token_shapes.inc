// How issued tokens start, what they go on with besides letters and digits, and the least length of that rest.
// Most of these facts are from the default rules of gitleaks, https://github.com/gitleaks/gitleaks. The lengths
// are below the real ones, so that a token that was cut short is masked too.

// Models and experiments
{"hf_ api_org_", "", 16},                         // Hugging Face
{"sk-", "_-", 16},                                // OpenAI, Anthropic, DeepSeek, DashScope and others
{"pplx- gsk_ xai- r8_", "", 24},                  // Perplexity, Groq, xAI, Replicate
{"wandb_v1_ nvapi-", "_-", 16},                   // Weights & Biases, NVIDIA
{"dapi", "-", 30},                                // Databricks
{"pnu_", "", 24},                                 // Prefect
{"ABSK bedrock-api-key-", "+/=", 40},             // Amazon Bedrock

// Clouds
{"AKIA ASIA ABIA ACCA", "", 16},                  // AWS
{"AIza GOCSPX-", "_-", 16},                       // Google
{"ya29.", "_-.", 20},                             // Google OAuth
{"LTAI", "", 12},                                 // Alibaba
{"AKID", "", 28},                                 // Tencent
{"doo_v1_ dop_v1_ dor_v1_", "", 24},              // DigitalOcean
{"HRKU- fo1_ tk-us-", "_-", 30},                  // Heroku, Fly.io, Scalingo
{"fm1a_ fm1r_ fm2_", "+/=", 40},                  // Fly.io
{"sha256~", "_-", 30},                            // OpenShift
{"pscale_tkn_ pscale_oauth_ pscale_pw_", "_-.=", 24},

// Code and packages
{"ghp_ gho_ ghu_ ghs_ ghr_", "", 16},             // GitHub
{"github_pat_", "_", 16},
{"glpat- gldt- glrt- glcbt- glptt- glft- glffct- glimt- glagent- gloas- glsoat- GR1348941", "_-.", 16},
{"pypi-AgE dckr_pat_", "_-", 20},                 // PyPI, Docker Hub
{"npm_ rubygems_ CLOJARS_", "", 30},
{"AKCp cmVmd", "", 40},                           // Artifactory
{"sgp_", "_", 30},                                // Sourcegraph
{"ATATT3", "_-=", 40},                            // Atlassian

// Vaults and operations
{"hvs. hvb.", "_-", 20},                          // HashiCorp Vault
{"ops_eyJ", "+/=", 40},                           // 1Password
{"AGE-SECRET-KEY-1 dp.pt. pul-", "", 30},         // age, Doppler, Pulumi
{"glc_ glsa_ sntrys_ sntryu_", "_+/=", 24},       // Grafana, Sentry
{"dt0c01. PMAK-", "-.", 40},                      // Dynatrace, Postman
{"lin_api_ ntn_", "", 30},                        // Linear, Notion

// Messages and payments
{"xoxb- xoxp- xoxa- xoxr- xoxs- xoxo- xoxe- xoxe. xapp-", "-.", 16},  // Slack
{"SG. xkeysib-", "_-.=", 50},                     // SendGrid, Brevo
{"sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", "", 16},    // Stripe
{"shpat_ shpca_ shppa_ shpss_", "", 24},          // Shopify
{"sq0atp-", "_-", 20},                            // Square

// JSON in base64: web tokens, and the keys of Neptune and Grafana
{"eyJ", "_-.=", 20},
{"ZXlK", "_-+/=", 40},
