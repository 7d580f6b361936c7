#[test]
fn splits_words() {
    assert_eq!(shlex::split("a 'b c'").unwrap(), ["a", "b c"]);
}

#[test]
fn quotes_braces() {
    assert_eq!(shlex::join(["echo", "{a,b}"]), "echo \"{a,b}\"");
}
