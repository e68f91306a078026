//! One database owns an archive, and no other writes or deletes there. A copy has the archive's id too, so a second file
//! names the owner.

use carteiro_store::Store;
use carteiro_store::archive::ArchiveState;
use object_store::{ObjectStoreExt, PutMode};
use uuid::Uuid;

use crate::location::ID_FILE;
use crate::{Error, Location};

const OWNER_FILE: &str = "_carteiro_archive_owner";

impl Location {
    /// Whether the database owns this archive, or may name itself its owner. It writes nothing.
    pub async fn belongs_to(&self, state: &ArchiveState) -> Result<bool, Error> {
        Ok(may_own(state, self.read_id(OWNER_FILE).await?))
    }

    /// Fails unless the database owns this archive and is not held. It names the database as the owner, if that is due.
    pub(crate) async fn claim(&self, state: &ArchiveState) -> Result<(), Error> {
        if state.is_held {
            return Err(Error::Held);
        }
        match self.read_id(OWNER_FILE).await? {
            Some(owner) if owner == state.database => Ok(()),
            owner if !may_own(state, owner) => Err(Error::NotOwned),
            Some(_) => self.name_owner(state.database).await,
            None if self.create_id(OWNER_FILE, state.database).await? == state.database => Ok(()),
            None => Err(Error::NotOwned),
        }
    }

    /// Records the archive that is here, or else starts one. A database owns only an archive that it started.
    pub(crate) async fn start(&self, store: &Store) -> Result<(), Error> {
        let database = store.archive().database_id().await?;
        let id = match self.id().await? {
            Some(id) => id,
            None => {
                // First, so that a crash between the two leaves no archive without an owner.
                self.create_id(OWNER_FILE, database).await?;
                self.create_id(ID_FILE, Uuid::new_v4()).await?
            }
        };
        Ok(store.archive().create(id, self.read_id(OWNER_FILE).await? == Some(database)).await?)
    }

    /// Takes the archive from whichever database owns it.
    pub async fn adopt(&self, store: &Store) -> Result<(), Error> {
        match store.archive().state().await? {
            Some(state) => self.verify(state.id).await?,
            None => self.start(store).await?,
        }
        self.name_owner(store.archive().adopt().await?).await
    }

    async fn name_owner(&self, database: Uuid) -> Result<(), Error> {
        Ok(self.objects.put(&OWNER_FILE.into(), format!("{database}\n").into()).await.map(drop)?)
    }

    /// Gives the id that the file has afterwards, which is another if it was there already.
    async fn create_id(&self, file: &str, id: Uuid) -> Result<Uuid, Error> {
        match self.objects.put_opts(&file.into(), format!("{id}\n").into(), PutMode::Create.into()).await {
            Err(object_store::Error::AlreadyExists { .. }) => self.read_id(file).await?.ok_or(Error::Interrupted),
            created => Ok(created.map(|_| id)?),
        }
    }
}

fn may_own(state: &ArchiveState, owner: Option<Uuid>) -> bool {
    match owner {
        Some(owner) => owner == state.database || Some(owner) == state.source,
        None => state.owned,
    }
}
