"""`${ssm:...}` and `${secretsmanager:...}`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monitor.config.aws import client, region_of
from monitor.config.envfile import environment
from monitor.config.errors import SecretUnavailable


def parameter(name: str, root: Path) -> str:
    with _asking("ssm:GetParameter"):
        ssm = client("ssm", environment(root), region_of(name))
        return str(ssm.get_parameter(Name=name, WithDecryption=True)["Parameter"]["Value"])


def secret(where: str, root: Path) -> str:
    name, has_key, key = where.partition("#")
    with _asking("secretsmanager:GetSecretValue"):
        answer = client("secretsmanager", environment(root), region_of(name)).get_secret_value(SecretId=name)
    if "SecretString" not in answer:
        raise SecretUnavailable("it is binary; store it as text")
    return _field(answer["SecretString"], key) if has_key else str(answer["SecretString"])


def _field(text: str, key: str) -> str:
    try:
        fields = json.loads(text, parse_int=str, parse_float=str)  # a PIN keeps its digits as they were written
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        raise SecretUnavailable("it is not a JSON object; drop the # and the key to use all of it")
    if not isinstance(value := fields.get(key), str | bool):
        raise SecretUnavailable("it has no text or number under that key; check the key's spelling and letter case")
    return value if isinstance(value, str) else json.dumps(value)


@contextmanager
def _asking(permission: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError, LoginError, NoCredentialsError, NoRegionError

    try:
        yield
    except NoRegionError:
        raise SecretUnavailable("no region is set; set AWS_REGION, or give the whole ARN") from None
    except NoCredentialsError:
        raise SecretUnavailable("there are no AWS credentials; use an instance role, or set AWS_PROFILE") from None
    except LoginError:
        raise SecretUnavailable("the AWS sign-in has expired or cannot be read; run `aws login` again") from None
    except ClientError as error:
        code = error.response.get("Error", {}).get("Code", "an error")
        if "NotFound" in code:
            raise SecretUnavailable(
                "AWS has nothing of that name; check the name, the account and the region"
            ) from None
        raise SecretUnavailable(f"AWS answered {code}; check the name, and that {permission} is allowed") from None
    except (BotoCoreError, ValueError, RuntimeError) as error:  # RuntimeError: a credential process gave expired keys
        reason = type(error).__name__
        raise SecretUnavailable(f"AWS could not be asked ({reason}); check the network and the AWS settings") from None
