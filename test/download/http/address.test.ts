import { expect, test } from 'vitest';
import { isPrivateAddress, isPrivateHost } from '../../../src/core/address.js';

const words = (text) => text.trim().split(/\s+/);

test('private addresses, to the edges of their blocks and however they are wrapped', () => {
  const addresses = words(`
    0.0.0.0 0.1.2.3 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 169.254.0.1
    172.16.0.0 172.31.255.255 192.0.0.8 192.168.0.1 198.18.0.0 198.19.255.255 224.0.0.1 255.255.255.255
    :: ::1 [::1] 0:0:0:0:0:0:0:1 fc00::1 FDFF::1 fe80::1%eth0 fec0::1 ff02::1 ::127.0.0.1
    ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:c0a8:1:: 2001::1`);
  expect(addresses.filter((ip) => !isPrivateAddress(ip))).toEqual([]);
});

test('public addresses and names', () => {
  const addresses = words(`
    1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
    172.15.255.255 172.32.0.0 192.167.255.255 192.169.0.0 198.20.0.0 223.255.255.255
    2600::1 [2a00::1] ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2002:b00:1:: site.test 10.0.0.1.site.test`);
  expect(addresses.filter(isPrivateAddress)).toEqual([]);
});

test('localhost is a private host under every spelling', () => {
  const hosts = words('localhost LOCALHOST. a.localhost [::1] notlocalhost localhost.test');
  expect(hosts.map(isPrivateHost)).toEqual([true, true, true, true, false, false]);
});
