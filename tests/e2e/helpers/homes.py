"""Files and programs for a stand-in home, and what a result says about them."""


def put(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def program(path, script):
    return put(path, f"#!/bin/sh\n{script}\n", 0o755)


def installation(prefix, name="tool", marker="pyvenv.cfg"):
    """Its program works only if the rest of it is there too."""
    put(prefix / "lib/data", "installed\n")
    if marker:
        put(prefix / marker)
    return program(prefix / "bin" / name, f"cat {prefix}/lib/data")


def on_path(jail, *directories):
    jail.env["PATH"] = ":".join([*map(str, directories), jail.env["PATH"]])


def silent(result):
    assert result["notices"] == [], result["notices"]
    return result.clean()


def said(result, kind):
    return [notice["message"] for notice in result["notices"] if notice["kind"] == kind]
