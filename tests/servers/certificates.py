"""Certificate authorities and the certificates that they sign, as PEM files."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


class Certificate:
    """Writes `name.pem` and `name.key`. With no issuer, it is an authority."""

    def __init__(self, folder, name, issuer=None, *, address=None, password=None):
        self.path, self.key_path = folder / f"{name}.pem", folder / f"{name}.key"
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        signer, now = issuer or self, datetime.now(UTC)
        builder = x509.CertificateBuilder(
            issuer_name=signer.subject,
            subject_name=self.subject,
            public_key=self.key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=1),
        ).add_extension(x509.BasicConstraints(ca=issuer is None, path_length=None), critical=True)
        if address:
            names = x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))])
            builder = builder.add_extension(names, critical=False)
        pem = serialization.Encoding.PEM
        self.path.write_bytes(builder.sign(signer.key, hashes.SHA256()).public_bytes(pem))
        encryption = (
            serialization.BestAvailableEncryption(password.encode())
            if password
            else serialization.NoEncryption()
        )
        self.key_path.touch(mode=0o600)
        self.key_path.write_bytes(
            self.key.private_bytes(pem, serialization.PrivateFormat.PKCS8, encryption)
        )
