import io
import tarfile

PASSWORD = 'pa"ss \\n #1 $HOME ü\\'
FILES = {
    "profiles/acme.yaml": "url: https://acme.example\nusername: robot\npassword: ${PASSWORD}\n",
    "flows/chat.yaml": "profile: acme\nschedule: every 5m\nsteps: [login, chat]\n",
    ".env": "PASSWORD='pa\"ss \\n #1 $HOME ü\\\\'\nUNRELATED=not-for-the-instance\n",
}


def write(root, files=None):
    for name, text in (FILES | (files or {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def profile_with(lines):
    return {"profiles/acme.yaml": FILES["profiles/acme.yaml"] + lines}


def unpacked(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar}
