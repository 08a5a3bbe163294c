import pytest
from attrs import field, frozen

from tests.domain.desk import letter, mail_policy
from threadwise import ConfigError, domain
from threadwise.domain import EmailPolicy, MatrixPolicy, MattermostPolicy
from threadwise.domain.inputs.settings import secrets_of, token_faults, url_faults


def matrix(**settings):
    return MatrixPolicy(**{"allow": "*", **settings})


def mattermost(**settings):
    return MattermostPolicy(**{"allow": "*", **settings})


LOWEST = [
    (matrix, "max_bot_turns", 1),
    (matrix, "key_wait_seconds", 0),
    (mattermost, "max_message_length", 64),
    (mail_policy, "max_cc", 0),
    (mail_policy, "fold_window_seconds", 0),
    (mail_policy, "fold_max_wait_seconds", 0),
    (mail_policy, "max_answers_per_hour", 1),
]


@pytest.mark.parametrize(("policy", "key", "lowest"), LOWEST)
def test_a_number_may_be_its_minimum_but_no_less(policy, key, lowest):
    assert getattr(policy(**{key: lowest}), key) == lowest
    with pytest.raises(ConfigError) as caught:
        policy(**{key: lowest - 1})
    assert caught.value.faults == ((key, f"must be at least {lowest}, not {lowest - 1}"),)


@pytest.mark.parametrize(
    ("policy", "key", "value", "problem"),
    [
        (matrix, "name", "a/b", "must be 1 to 64 letters"),
        (matrix, "admission", "text", "must be a function"),
        (mail_policy, "session_key", "text", "must be a function"),
        (mattermost, "allow", [], "is empty, so nobody could use the bot"),
        (matrix, "allow_bots", "ci", "'ci' is not \"@user:example.org\""),
        (matrix, "allow_channels", "#ops:x", "'#ops:x' is not a room id"),
        (mattermost, "allow", "Ann Lee", "'Ann Lee' is not a username"),
        (mattermost, "allow_bots", "a b", "'a b' is not a username"),
        (mail_policy, "address", "Bot <bot@x.org>", "'Bot <bot@x.org>' is not a bare address"),
        (mail_policy, "aliases", ["a@x.org", "b"], "'b' is not a bare address"),
        (mail_policy, "home_address", "", "'' is not a bare address"),
        (mail_policy, "allow", "x.org", "'x.org' is not \"ann@example.org\""),
    ],
)
def test_a_fault_names_its_key_and_what_is_wrong(policy, key, value, problem):
    with pytest.raises(ConfigError) as caught:
        policy(**{key: value})
    assert str(caught.value).startswith(f"{key}: {problem}")


def test_every_fault_is_reported_on_a_line_of_its_own():
    with pytest.raises(ConfigError) as caught:
        matrix(name="Ops-1", admission=1, ambient_channels="!a", free_response_channels="!a")
    assert str(caught.value).splitlines() == [
        "admission: must be a function",
        "ambient_channels: '!a' is in free_response_channels too; choose one",
    ]


@pytest.mark.parametrize("policy", [EmailPolicy, MatrixPolicy, MattermostPolicy])
def test_a_value_that_could_not_be_read_causes_no_second_fault(policy):
    assert list(policy.faults({})) == []


def test_having_nothing_to_trust_is_a_fault_only_when_both_settings_say_so():
    required = {"sender_authentication": "required"}
    ids, topmost = {"trusted_authserv_ids": ()}, {"trust_topmost_authentication_results": False}
    assert (
        list(EmailPolicy.faults(required | ids))
        == list(EmailPolicy.faults(required | topmost))
        == []
    )
    assert [key for key, _ in EmailPolicy.faults(required | ids | topmost)] == [
        "trusted_authserv_ids"
    ]


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        *((good, None) for good in (None, "https://x.org:1/a@b", "http://x.org")),
        *(
            (bad, "must be a URL that starts with https:// or http:// and a host")
            for bad in (
                "ftp://x.org",
                "https://",
                "https://x.org:0",
                "https://x.org:port",
                "https://x.org/a b",
            )
        ),
        (
            "https://ann:secret@x.org",
            "must not hold a user or password; those have keys of their own",
        ),
    ],
)
def test_a_url_needs_a_scheme_and_a_host_and_is_never_repeated(url, problem):
    assert list(url_faults({"url": url}, "url", "https", "http")) == (
        [("url", problem)] if problem else []
    )


@pytest.mark.parametrize(
    ("token", "faulty"), [(None, []), ("aB_1~", []), ("a b", ["token"]), ("ab\n", ["token"])]
)
def test_a_token_that_was_pasted_badly_is_a_fault(token, faulty):
    assert [key for key, _ in token_faults({"token": token}, "token")] == faulty


def test_secrets_are_the_texts_that_a_table_hides():
    @frozen
    class Table:
        user: str = "bot"
        password: str = field(default="secret", repr=False)
        token: str = field(default="", repr=False)
        number: int = field(default=1, repr=False)

    assert secrets_of(Table(), None) == {"secret"}


def test_the_librarys_defaults_take_mail_too():
    mail, policy = letter(), mail_policy(session_keying="sender")
    assert domain.admit(mail, policy).reason == "direct"
    assert domain.session_key(mail, policy) == "email/sender/ann@example.org"
    for default in (domain.admit, domain.session_key):
        with pytest.raises(TypeError):
            default(mail, matrix())
