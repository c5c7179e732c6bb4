use crate::arguments::masked;
use crate::{Endpoint, passfile};

fn parse(text: &str) -> Endpoint {
    Endpoint::parse_with(text, |_| None).unwrap()
}

#[test]
fn both_spellings_mean_the_same() {
    for (url, pairs) in [
        ("postgres://", ""),
        ("postgresql://a:p%40%2Fq@h:1/d", "user=a password=p@/q host=h port=1 dbname=d"),
        ("postgres://a:p@?q@h", "user=a password = 'p@?q' host=h"),
        ("postgres://h?user=a@b&ssl=true", "host=h user=a@b sslmode=require"),
        ("postgres://[::1]:2,h/it's", r"host=::1,h port=2, dbname='it\'s'"),
        ("postgres://%2Ftmp/d?options=-c%20a%3Db", r"host=/tmp dbname=d options=-c\ a=b"),
    ] {
        assert_eq!(parse(url), parse(pairs), "{url}");
        assert_eq!(parse(&parse(url).without_password()), parse(pairs).with("password", ""));
    }
}

#[test]
fn variables_fill_what_is_left_out() {
    let variable = |name: &str| matches!(name, "PGPORT" | "PGUSER").then(|| "7".to_owned());
    let endpoint = Endpoint::parse_with("postgres://me:secret@a,b/d", variable).unwrap();
    assert_eq!(endpoint.to_string(), "postgres://me@a:7,b:7/d");
}

#[test]
fn a_mistake_is_named_without_the_password() {
    for (text, cause) in [
        ("postgres://a:secret/x@h/d", "%2F"),
        ("postgres://a:secret", "port"),
        ("mysql://a:secret@h/d?a=b", "key=value"),
        ("password=my secret host=h", "single quotes"),
        ("password='secret", "does not end"),
        ("password=secret sslmode=yes", "verify-full"),
        ("password=secret sslcrl=file", "not supported"),
        ("host=a,b port=1,2,3", "3 ports for 2 hosts"),
    ] {
        let message = format!("{:#}", Endpoint::parse_with(text, |_| None).unwrap_err());
        assert!(message.contains(cause) && !message.contains("secret"), "{message}");
    }
}

#[test]
fn arguments_are_masked_once() {
    for (given, shown) in [
        ("--to=postgres://a:p@q@h:1/d", "--to=postgres://a:***@h:1/d"),
        ("postgres://h/d?password=p&port=1", "postgres://h/d?password=***"),
        ("postgres://a:p@h?password=q", "postgres://a:***"),
        ("host=h password = 'p q'", "host=h password =***"),
        ("postgres://a@h:1/d", "postgres://a@h:1/d"),
        ("password_encryption=md5", "password_encryption=md5"),
    ] {
        assert_eq!(masked(given.as_ref()), shown);
        assert_eq!(masked(shown.as_ref()), shown);
    }
}

#[test]
fn the_first_fitting_line_of_the_password_file_counts() {
    let file =
        "\u{feff}# h:*:*:*:no\r\nh:1:*:a:one\\:\\\\\r\n\r\nlocalhost:*:*:*:two\nh:*:d:*:three";
    let search = |text| passfile::search(file, &parse(text));
    assert_eq!(search("postgres://a@h:1/d").as_deref(), Some(r"one:\"));
    assert_eq!(search("host=/tmp").as_deref(), Some("two"));
    assert_eq!(search("postgres://a@h:2/d").as_deref(), Some("three"));
    assert_eq!(search("postgres://a@h:2/e"), None);
}
