// Certificates made in memory, so that tests need no openssl and the repository holds no private key.
import { generateKeyPairSync, randomBytes, sign } from 'node:crypto';
import { isIPv4 } from 'node:net';

function der(tag, ...parts) {
  const content = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const { length } = content;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), content]);
}

const sequence = (...parts) => der(0x30, ...parts);
const oid = (hex) => der(6, Buffer.from(hex, 'hex'));
const commonName = (name) => sequence(der(0x31, sequence(oid('550403'), der(12, name))));
const inDays = (days) => der(0x17, new Date(Date.now() + days * 864e5).toISOString().replace(/^..|[-T:]|\.\d+/g, ''));
const identity = (name) => ({ name, ...generateKeyPairSync('ec', { namedCurve: 'P-256' }) });
const ECDSA_SHA256 = sequence(oid('2a8648ce3d040302'));

function certify(subject, issuer, extension, days) {
  const signed = sequence(
    der(0xa0, der(2, [2])),
    der(2, [1], randomBytes(8)),
    ECDSA_SHA256,
    commonName(issuer.name),
    sequence(inDays(-7), inDays(days)),
    commonName(subject.name),
    subject.publicKey.export({ type: 'spki', format: 'der' }),
    der(0xa3, sequence(extension)),
  );
  const whole = sequence(signed, ECDSA_SHA256, der(3, [0], sign('sha256', signed, issuer.privateKey)));
  const lines = whole.toString('base64').match(/.{1,64}/g);
  return ['-----BEGIN CERTIFICATE-----', ...lines, '-----END CERTIFICATE-----', ''].join('\n');
}

const authority = identity('Spinneret test CA');
const IS_AUTHORITY = sequence(oid('551d13'), der(1, [255]), der(4, sequence(der(1, [255]))));

/** The test authority's certificate, as PEM text. It is new in each process. */
export const ca = certify(authority, authority, IS_AUTHORITY, 30);

/** A `key` and `cert` for a server, issued by `ca` unless `selfSigned`. */
export function certificate(
  names = ['localhost', '127.0.0.1', 'site.test'],
  { expired = false, selfSigned = false } = {},
) {
  const subject = identity(names[0]);
  const alternatives = names.map((name) => (isIPv4(name) ? der(0x87, name.split('.').map(Number)) : der(0x82, name)));
  const extension = sequence(oid('551d11'), der(4, sequence(...alternatives)));
  return {
    key: subject.privateKey.export({ type: 'pkcs8', format: 'pem' }),
    cert: certify(subject, selfSigned ? subject : authority, extension, expired ? -1 : 30),
  };
}
