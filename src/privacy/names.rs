//! Names of fields and parameters that hold secrets.

/// A field holds a secret if its name contains one of these.
const SECRET_STEMS: &str = "authorization authkey bearer cookie token apikey accesskey appkey \
    licensekey subscriptionkey secret passw passphrase session sessid credential signature jwt \
    xauth querystring";
/// These count only as whole words: `auth_header`, but not `author`.
const SECRET_WORDS: &str = "auth authentication oauth arg args query params qs sid sig pwd otp";
/// A name such as `cache_key`, with one of these before `key`, is not that of a credential.
const PLAIN_KEYS: &str = "cache limit limiter ratelimit rate partition shard routing bucket vary";

pub(super) fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|item| item.eq_ignore_ascii_case(word))
}

/// The words of `http_x_key`, `X-Functions-Key` or `authHeader`, in lower case.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in name.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() { c } else { ' ' });
        previous = c;
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

/// Whether a field of this name holds secrets, whatever its values look like.
pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    // `tokens` are what a language model counts, and a token bucket is a limiter.
    let others = words.iter().filter(|word| !word.ends_with("tokens"));
    let joined: String = others.map(String::as_str).collect();
    let joined = joined.replace("tokenbucket", "");
    SECRET_STEMS.split(' ').any(|stem| joined.contains(stem))
        || words.iter().any(|word| is_listed(word, SECRET_WORDS))
        || matches!(&words[..], [.., kind, last] if last == "key" && !is_listed(kind, PLAIN_KEYS))
}
