"""tooljail-flow has no sessions, and says so."""


def test_a_session_is_refused_and_a_listing_is_a_step(flow):
    program = flow.python("""
        import socket
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(os.environ["TOOLJAIL_SOCKET"])
        answers = connection.makefile()
        def ask(method, **params):
            request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
            connection.sendall(json.dumps(request).encode() + b"\\n")
            return json.loads(answers.readline())
        print(ask("run", argv=["touch", "a"], session="s")["error"]["message"])
        print(ask("session_open")["error"]["message"])
        print(ask("run", argv=["touch", "b"], background=True)["error"]["message"])
        ask("run", argv=["touch", "c"])
        print(*[each["name"] for each in ask("list_files")["result"]["files"]])
    """)
    in_session, opened, in_background, listed = flow.run(program).stdout.splitlines()
    assert "a flow has no sessions" in in_session and "a flow has no sessions" in opened
    assert in_background.startswith("background:") and listed == "c"
    assert [each["method"] for each in flow.records("request")] == ["run", "list_files"]
